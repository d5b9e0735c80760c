// One head of masked attention over 19 positions, then each position's best of 32,000 tokens. Neither size is a power
// of two, and 19 fills no 32x32 tile. attention_argmax.py runs this and checks the result.
func.func @main(%query: tensor<19x64xf32> {tt.name = "query"},
                %key: tensor<19x64xf32> {tt.name = "key"},
                %value: tensor<19x64xf32> {tt.name = "value"},
                %mask: tensor<19x19xi1> {tt.name = "mask"},
                %vocabulary: tensor<64x32000xf32> {tt.name = "vocabulary"})
    -> (tensor<19x64xf32> {tt.name = "context"}, tensor<19xi64> {tt.name = "tokens"}) {
  %scale = arith.constant dense<0.125> : tensor<f32>
  %never = arith.constant dense<0xFF800000> : tensor<f32> // Minus infinity.

  %keys = tt.transpose %key [1, 0] : (tensor<19x64xf32>) -> tensor<64x19xf32>
  %products = tt.matmul %query, %keys : (tensor<19x64xf32>, tensor<64x19xf32>) -> tensor<19x19xf32>
  %scores = tt.elementwise mul %products, %scale : (tensor<19x19xf32>, tensor<f32>) -> tensor<19x19xf32>
  %masked = tt.elementwise select %mask, %scores, %never
      : (tensor<19x19xi1>, tensor<19x19xf32>, tensor<f32>) -> tensor<19x19xf32>
  %weights = tt.softmax %masked axis -1 : tensor<19x19xf32>
  %context = tt.matmul %weights, %value : (tensor<19x19xf32>, tensor<19x64xf32>) -> tensor<19x64xf32>

  %logits = tt.matmul %context, %vocabulary : (tensor<19x64xf32>, tensor<64x32000xf32>) -> tensor<19x32000xf32>
  %tokens = tt.argmax %logits axis -1 : (tensor<19x32000xf32>) -> tensor<19xi64>
  return %context, %tokens : tensor<19x64xf32>, tensor<19xi64>
}
