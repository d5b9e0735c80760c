// y = (-x + w) * w in three regions, without addresses or waits. The last two each have a copy of w.
#rows = #sched.sharding<parts [1, 2, 1] block [1, 1, 2] strides [0, 1, 0]>
!t = tensor<64x64xf32, #tt.tiles<f32>>
!dram = !sched.buffer<!t in dram>
!sharded = !sched.buffer<!t in l1, sharding = #rows>
func.func @main(%argument: !t) -> !t {
  %values = arith.constant dense<2.0> : tensor<64x64xf32>
  %packed = tt.weights %values : tensor<64x64xf32> -> !t
  %result = sched.program {
    %x = sched.buffer input at 0 of %argument : !t as !dram
    %y = sched.buffer output at 1 !dram
    %w = sched.buffer weights at 0 of %packed : !t as !dram
    %addend = sched.buffer temporary of %packed : !t as !sharded
    %factor = sched.buffer temporary of %packed : !t as !sharded
    %negated = sched.buffer temporary !sharded
    %added = sched.buffer temporary !sharded
    %first = sched.region {
      sched.compute sharding #rows order<> rows 32 in_flight 4 {
        %operands = sched.channel operands at 300000 pages 2 of 4096
        %a = sched.read %x through %operands : !dram
        %c = tt.generic lanewise domain [64, 64] ins(%a : !t) {
        ^bb0(%u: f32):
          %new = arith.negf %u : f32
          tt.yield %new : f32
        } -> !t
        sched.write %c to %negated : !sharded
      }
    }
    %copied = sched.copy %w to %addend : !dram to !sharded
    %second = sched.region {
      sched.compute sharding #rows order<> rows 32 in_flight 4 {
        %a = sched.read %negated in_place : !sharded
        %b = sched.read %addend in_place : !sharded
        %c = tt.generic lanewise domain [64, 64] ins(%a, %b : !t, !t) {
        ^bb0(%u: f32, %v: f32):
          %new = arith.addf %u, %v : f32
          tt.yield %new : f32
        } -> !t
        sched.write %c to %added : !sharded
      }
    }
    %again = sched.copy %w to %factor : !dram to !sharded
    %last = sched.region {
      sched.compute sharding #rows order<> rows 32 in_flight 4 {
        %results = sched.channel results at 300000 pages 2 of 4096
        %a = sched.read %added in_place : !sharded
        %b = sched.read %factor in_place : !sharded
        %c = tt.generic lanewise domain [64, 64] ins(%a, %b : !t, !t) {
        ^bb0(%u: f32, %v: f32):
          %new = arith.mulf %u, %v : f32
          tt.yield %new : f32
        } -> !t
        sched.write %c to %y through %results : !dram
      }
    }
    sched.return %y : !dram
  } -> !t
  return %result : !t
}
