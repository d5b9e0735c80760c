// Bound by the matrix unit and by multicasts.
func.func @main(%a: tensor<512x256xf32>, %b: tensor<256x512xf32>) -> tensor<512x512xf32> {
  %y = tt.matmul %a, %b : (tensor<512x256xf32>, tensor<256x512xf32>) -> tensor<512x512xf32>
  return %y : tensor<512x512xf32>
}
