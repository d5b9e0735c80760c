// Doubles a number until it reaches 20, which 0 never does.
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %limit = arith.constant 20.0 : f32
  %y = scf.while (%now = %x) : (tensor<f32>) -> tensor<f32> {
    %number = tensor.extract %now[] : tensor<f32>
    %on = arith.cmpf olt, %number, %limit : f32
    scf.condition(%on) %now : tensor<f32>
  } do {
  ^bb0(%now: tensor<f32>):
    %next = arith.addf %now, %now : tensor<f32>
    scf.yield %next : tensor<f32>
  }
  return %y : tensor<f32>
}
