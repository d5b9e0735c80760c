// y = (w - x) * x on 2x2 tiles. Two workers take a row each in the first region, and four a tile in the second.
#rows = #sched.sharding<parts [1, 2, 1] block [1, 1, 2] strides [0, 1, 0]>
!t = tensor<64x64xf32, #tt.tiles<f32>>
!dram = !sched.buffer<!t in dram>
!sharded = !sched.buffer<!t in l1, sharding = #rows>
!row = !sched.buffer<!t in l1, sharding = #rows, one_row = true>
func.func @main(%argument: !t) -> !t {
  %values = arith.constant dense<2.0> : tensor<64x64xf32>
  %packed = tt.weights %values : tensor<64x64xf32> -> !t
  %result = sched.program allocated synchronized {
    %x = sched.buffer input at 0 of %argument : !t as !dram
    %y = sched.buffer output at 1 !dram
    %w = sched.buffer weights at 0 of %packed : !t as !dram
    %held = sched.buffer temporary at 1400000 of %packed : !t as !sharded
    %kept = sched.buffer temporary at 1300000 !sharded
    %row = sched.buffer temporary at 1200000 !row
    %both = sched.buffer temporary at 1100000 !sharded
    %copied = sched.copy %w to %held : !dram to !sharded
    sched.wait for itself to end %copied
    %first = sched.region {
      %handover = sched.channel handover at 300000 pages 2 of 32
      sched.compute sharding<parts [1, 2, 1] block [1, 1, 2] strides [0, 1, 0]> order<columns = true> rows 32 in_flight 4 {
        %arrivals = sched.channel operands at 320000 pages 2 of 32
        %a = sched.read %kept in_place through %arrivals : !sharded from %x : !dram
        %negated = tt.generic lanewise domain [64, 64] ins(%a : !t) {
        ^bb0(%u: f32):
          %negative = arith.negf %u : f32
          tt.yield %negative : f32
        } -> !t
        sched.write %negated to %row : !row
      }
      sched.compute sharding<parts [1, 2, 1] block [1, 1, 2] strides [0, 1, 0]> order<> rows 32 in_flight 5 {
        %b = sched.read %row in_place : !row
        %c = sched.read %held in_place : !sharded
        %added = tt.generic lanewise domain [64, 64] ins(%b, %c : !t, !t) {
        ^bb0(%u: f32, %v: f32):
          %uv = arith.addf %u, %v : f32
          tt.yield %uv : f32
        } -> !t
        sched.write %added to %both : !sharded
      }
    }
    sched.wait for grid to end %first
    %last = sched.region predicted_cycles 900 {
      sched.compute order<numbering = bank_affinity> rows 32 in_flight 6 {
        %operands = sched.channel operands at 400000 pages 2 of 8192
        %results = sched.channel results at 500000 pages 2 of 4096
        %d = sched.read %both through %operands both_nocs : !sharded
        %e = sched.read %kept through %operands : !sharded
        %multiplied = tt.generic lanewise domain [64, 64] ins(%d, %e : !t, !t) {
        ^bb0(%u: f32, %v: f32):
          %uv = arith.mulf %u, %v : f32
          tt.yield %uv : f32
        } -> !t
        sched.write %multiplied to %y through %results : !dram
      }
    }
    sched.return %y : !dram
  } -> !t
  return %result : !t
}
