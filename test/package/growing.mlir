// Appends the picked elements to a list on the device.
func.func @main(%picks: tensor<?xi32> {tt.name = "picks"}, %list: tensor<?xi32> {tt.name = "list"})
    -> (tensor<?xi32> {tt.name = "longer", tt.feeds = "list"}) {
  %table = arith.constant dense<[10, 20, 30]> : tensor<3xi32>
  %picked = tt.gather %table[%picks] axis 0 : (tensor<3xi32>, tensor<?xi32>) -> tensor<?xi32>
  %longer = tt.concat %list, %picked axis 0 : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %longer : tensor<?xi32>
}
