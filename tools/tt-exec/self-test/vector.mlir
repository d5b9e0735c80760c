// Bound by the vector unit.
func.func @main(%x: tensor<256x512xf32>) -> tensor<256x512xf32> {
  %sines = tt.elementwise sin %x : (tensor<256x512xf32>) -> tensor<256x512xf32>
  %y = tt.elementwise exp %sines : (tensor<256x512xf32>) -> tensor<256x512xf32>
  return %y : tensor<256x512xf32>
}
