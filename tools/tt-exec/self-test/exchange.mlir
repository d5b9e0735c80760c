// Each of two chips gets half of the rows, and ends with all.
func.func @main(%x: tensor<256x256xf32> {tt.shard = "01,_"}) -> tensor<512x256xf32> attributes {tt.per_chip} {
  %y = tt.all_gather %x axis 0 along both : (tensor<256x256xf32>) -> tensor<512x256xf32>
  return %y : tensor<512x256xf32>
}
