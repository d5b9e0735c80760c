// y = z = x w on 2x2 workers, with nothing between the two products. Their multicasts take different NoCs and counters.
!t = tensor<64x64xf32, #tt.tiles<bf16>>
!cube = tensor<64x64x64xf32>
!dram = !sched.buffer<!t in dram>
!weights = !sched.buffer<!t in dram, norms = true>
func.func @main(%argument: !t) -> (!t, !t) {
  %values = arith.constant dense<2.0> : tensor<64x64xf32>
  %packed = tt.weights %values norms : tensor<64x64xf32> -> !t
  %result:2 = sched.program allocated synchronized predicted_cycles 5000 {
    %x = sched.buffer input at 0 of %argument : !t as !dram
    %y = sched.buffer output at 1 !dram
    %z = sched.buffer output at 2 !dram
    %w = sched.buffer weights at 0 of %packed : !t as !weights
    %first = sched.region {
      sched.compute sharding<parts [1, 2, 2] block [1, 1, 1] strides [0, 8, 1]> blocking<width = 1, subblocks = 1, depth = 2> order<> rows 32 in_flight 4 {
        %left = sched.channel left at 300000 pages 1 of 4096 multicast<noc = 0, senders = edge> first_counter 4
        %right = sched.channel right at 320000 pages 1 of 4096
        %left_norms = sched.channel left_norms at 340000 pages 1 of 2048
        %right_norms = sched.channel right_norms at 360000 pages 1 of 2048 from %w : !weights
        %results = sched.channel results at 380000 pages 1 of 2048
        %a = sched.read %x through %left : !dram
        %b = sched.read %w through %right : !weights
        %lefts = tt.view %a map affine_map<(i, j, k) -> (i, k)> : (!t) -> !cube
        %rights = tt.view %b map affine_map<(i, j, k) -> (k, j)> : (!t) -> !cube
        %c = tt.generic contract domain [64, 64, 64] ins(%lefts, %rights : !cube, !cube) {
        ^bb0(%u: f32, %v: f32):
          %uv = arith.mulf %u, %v : f32
          tt.yield %uv : f32
        } reduce 1 from [0.0 : f32] {
        ^bb0(%u: f32, %v: f32):
          %uv = arith.addf %u, %v : f32
          tt.yield %uv : f32
        } multiplies bf16 rounds_to bf16 -> !t
        sched.write %c to %y through %results : !dram
      }
    }
    %last = sched.region {
      sched.compute sharding<parts [1, 2, 2] block [1, 1, 1] strides [0, 1, 8]> blocking<width = 1, subblocks = 1, depth = 2> order<> rows 32 in_flight 4 {
        %left = sched.channel left at 300000 pages 1 of 4096 multicast<noc = 1, senders = edge> first_counter 5
        %right = sched.channel right at 320000 pages 1 of 4096
        %left_norms = sched.channel left_norms at 340000 pages 1 of 2048
        %right_norms = sched.channel right_norms at 360000 pages 1 of 2048 from %w : !weights
        %results = sched.channel results at 380000 pages 1 of 2048
        %a = sched.read %x through %left : !dram
        %b = sched.read %w through %right : !weights
        %lefts = tt.view %a map affine_map<(i, j, k) -> (i, k)> : (!t) -> !cube
        %rights = tt.view %b map affine_map<(i, j, k) -> (k, j)> : (!t) -> !cube
        %c = tt.generic contract domain [64, 64, 64] ins(%lefts, %rights : !cube, !cube) {
        ^bb0(%u: f32, %v: f32):
          %uv = arith.mulf %u, %v : f32
          tt.yield %uv : f32
        } reduce 1 from [0.0 : f32] {
        ^bb0(%u: f32, %v: f32):
          %uv = arith.addf %u, %v : f32
          tt.yield %uv : f32
        } multiplies bf16 rounds_to bf16 -> !t
        sched.write %c to %z through %results : !dram
      }
    }
    sched.return %y, %z : !dram, !dram
  } -> !t, !t
  return %result#0, %result#1 : !t, !t
}
