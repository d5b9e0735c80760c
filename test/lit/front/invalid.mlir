// RUN: tt-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{the result must be 'tensor<2xf32>', not 'tensor<3xf32>'}}
  %0 = tt.elementwise neg %a : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{unknown element-wise function 'cube'}}
  %0 = tt.elementwise cube %a : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{'add' takes 2 operands, not 1}}
  %0 = tt.elementwise add %a : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // expected-error @+1 {{the condition must be i1, not 'f32'}}
  %0 = tt.elementwise select %a, %b, %c : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xi32>) {
  // expected-error @+1 {{element types 'f32' and 'i32' differ}}
  %0 = tt.elementwise add %a, %b : (tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi32>) {
  // expected-error @+1 {{the operation is not defined on elements of type 'i32'}}
  %0 = tt.elementwise exp %a : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{shapes [2] and [3] do not broadcast}}
  %0 = tt.elementwise add %a, %b : (tensor<2xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{element types 'f32' and 'i16' differ in width}}
  %0 = tt.bitcast %a : (tensor<2xf32>) -> tensor<2xi16>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot multiply matrices of shapes [2, 3] and [2, 3]}}
  %0 = tt.matmul %a, %b : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x2xf32>, %b: tensor<1x2x1xf32>) {
  // expected-error @+1 {{shape [1, 2] has no spatial dimension after its first two}}
  %0 = tt.conv %a, %b : (tensor<1x2xf32>, tensor<1x2x1xf32>) -> tensor<1x1xf32>
  return
}

// -----

func.func @f(%a: tensor<1x2x5xf32>, %b: tensor<4x2x1xf32>) {
  // expected-error @+1 {{weights [4, 2, 1] do not suit 2 channels in 2 groups}}
  %0 = tt.conv %a, %b groups 2 : (tensor<1x2x5xf32>, tensor<4x2x1xf32>) -> tensor<1x4x5xf32>
  return
}

// -----

func.func @f(%a: tensor<1x2x5xf32>, %b: tensor<4x2x1xf32>, %c: tensor<2xf32>) {
  // expected-error @+1 {{the bias must have shape [4], not [2]}}
  %0 = tt.conv %a, %b, %c : (tensor<1x2x5xf32>, tensor<4x2x1xf32>, tensor<2xf32>) -> tensor<1x4x5xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x5xf32>) {
  // expected-error @+1 {{pads [1] must have 2 entries}}
  %0 = tt.pool max %a window [2] pads [1] : (tensor<1x1x5xf32>) -> tensor<1x1x5xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x5xf32>) {
  // expected-error @+1 {{strides [0] must lie between 1 and 2147483647}}
  %0 = tt.pool max %a window [2] strides [0] : (tensor<1x1x5xf32>) -> tensor<1x1x5xf32>
  return
}

// -----

func.func @f(%a: tensor<1x1x5xf32>) {
  // expected-error @+1 {{window [6] does not fit the padded input [5]}}
  %0 = tt.pool max %a window [6] : (tensor<1x1x5xf32>) -> tensor<1x1x1xf32>
  return
}

// -----

func.func @f(%a: tensor<1x2x2147483647xf32>) {
  // expected-error @+1 {{shape [1, 2, 2147483647] has too many elements to number them}}
  %0 = tt.pool argmax %a window [1] : (tensor<1x2x2147483647xf32>) -> tensor<1x1x1xi64>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{shape [2] does not broadcast to [2, 3]}}
  %0 = tt.layer_norm %a, %b axis 1 epsilon 1.0e-5 : (tensor<2x3xf32>, tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{axis -3 is out of range for shape [2, 3]}}
  %0 = tt.argmax %a axis -3 : (tensor<2x3xf32>) -> tensor<3xi64>
  return
}

// -----

func.func @f(%a: tensor<0xf32>) {
  // expected-error @+1 {{axis 0 is empty, so no element can win}}
  %0 = tt.argmin %a axis 0 : (tensor<0xf32>) -> tensor<i64>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot take 3 of 2 elements}}
  %0 = tt.top_k 3 of %a axis 0 : (tensor<2xf32>) -> tensor<3xi64>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{unknown reduction 'median'}}
  %0 = tt.reduce median %a axes [0] : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{axes [0, -1] name a dimension twice}}
  %0 = tt.reduce sum %a axes [0, -1] : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot reshape [2, 3] to [5]}}
  %0 = tt.reshape %a : (tensor<2x3xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<1xf32>) {
  // expected-error @+1 {{the result's shape [4294967296] is too large for any device}}
  %0 = tt.broadcast %a : (tensor<1xf32>) -> tensor<4294967296xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{[0, 0] is not a permutation of 2 dimensions}}
  %0 = tt.transpose %a [0, 0] : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<5xf32>) {
  // expected-error @+1 {{the slice from 1 to 5 leaves a dimension of extent 5}}
  %0 = tt.slice %a starts [1] sizes [3] steps [2] : (tensor<5xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{the fill must be a number of type 'f32'}}
  %0 = tt.pad %a low [1] high [0] fill(1 : i32) : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{the result's shape [-1] has a negative extent}}
  %0 = tt.pad %a low [-3] high [0] : (tensor<2xf32>) -> tensor<0xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{there is nothing to concatenate}}
  %0 = tt.concat axis 0 : () -> tensor<0xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{shapes [2, 3] and [2, 4] differ outside axis 0}}
  %0 = tt.concat %a, %b axis 0 : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{indices must be i32 or i64, not 'f32'}}
  %0 = tt.gather %a[%b] axis 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<0xf32>, %b: tensor<2xi32>) {
  // expected-error @+1 {{there is nothing to gather in shape [0]}}
  %0 = tt.gather %a[%b] axis 0 : (tensor<0xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<1x4xi32>) {
  // expected-error @+1 {{indices [1, 4] do not fit in shape [2, 3]}}
  %0 = tt.gather elements %a[%b] axis 0 : (tensor<2x3xf32>, tensor<1x4xi32>) -> tensor<1x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xi32>) {
  // expected-error @+1 {{indices [3] with 0 batch dimensions do not address shape [2, 3]}}
  %0 = tt.gather_nd %a[%b] batch 0 : (tensor<2x3xf32>, tensor<3xi32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2xi32>, %c: tensor<2xf32>) {
  // expected-error @+1 {{unknown scatter 'mean'}}
  %0 = tt.scatter mean %a[%b], %c axis 0 : (tensor<4xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2xi32>, %c: tensor<3xf32>) {
  // expected-error @+1 {{updates [3] must have the indices' shape [2]}}
  %0 = tt.scatter sum %a[%b], %c axis 0 : (tensor<4xf32>, tensor<2xi32>, tensor<3xf32>) -> tensor<4xf32>
  return
}
