// Next to no work, which leaves the cost of a launch.
func.func @main(%x: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %y = tt.elementwise add %x, %x : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  return %y : tensor<32x32xf32>
}
