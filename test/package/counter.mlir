// Two entry points that share a total on the device.
func.func @start(%first: tensor<3xi32> {tt.name = "first"}) -> (tensor<3xi32> {tt.name = "sum", tt.feeds = "total"}) {
  return %first : tensor<3xi32>
}

func.func @add(%step: tensor<3xi32> {tt.name = "step"}, %total: tensor<3xi32> {tt.name = "total"})
    -> (tensor<3xi32> {tt.name = "sum", tt.feeds = "total"}, tensor<3xf32> {tt.name = "real"}) {
  %sum = arith.addi %total, %step : tensor<3xi32>
  %real = arith.sitofp %sum : tensor<3xi32> to tensor<3xf32>
  return %sum, %real : tensor<3xi32>, tensor<3xf32>
}

func.func @pick(%index: tensor<1xi32> {tt.name = "index"}, %table: tensor<3xi32> {tt.name = "table"}) -> tensor<1xi32> {
  %picked = tt.gather %table[%index] axis 0 : (tensor<3xi32>, tensor<1xi32>) -> tensor<1xi32>
  return %picked : tensor<1xi32>
}
