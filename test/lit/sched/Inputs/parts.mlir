// Two workers each sum half of the columns' numbers, and y gets their partial results.
!parts = tensor<64x4xf32, #tt.tiles<f32>>
!dram = !sched.buffer<!parts in dram>
func.func @main() -> !parts {
  %result = sched.program allocated synchronized {
    %y = sched.buffer output at 0 !dram
    %first = sched.region {
      sched.compute sharding<parts [1, 1, 2] block [1, 2, 1] strides [0, 0, 1]> order<> rows 32 in_flight 4 {
        %results = sched.channel results at 300000 pages 2 of 4096
        %numbers = tt.iota : tensor<64xi32>
        %columns = tt.view %numbers map affine_map<(i, j, k) -> (k)> : (tensor<64xi32>) -> tensor<64x1x64xi32>
        %halves = tt.generic reduce_columns domain [64, 1, 64] ins(%columns : tensor<64x1x64xi32>) {
        ^bb0(%u: i32):
          %real = arith.sitofp %u : i32 to f32
          tt.yield %real : f32
        } reduce 1 from [0.0 : f32] {
        ^bb0(%u: f32, %v: f32):
          %uv = arith.addf %u, %v : f32
          tt.yield %uv : f32
        } {splits = 2} -> !parts
        sched.write %halves to %y through %results : !dram
      }
    }
    sched.return %y : !dram
  } -> !parts
  return %result : !parts
}
