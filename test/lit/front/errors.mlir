// RUN: tt-opt %s --tt-decompose --tt-legalize-doubles --tt-legalize-types --split-input-file --verify-diagnostics

// expected-error @+1 {{a function must have a body of one block}}
func.func private @declared()

// -----

// expected-error @+1 {{expected a tensor of numbers with a static shape, but found 'tensor<?xf32>'}}
func.func @dynamic(%x: tensor<?xf32>) {
  return
}

// -----

// expected-error @+1 {{shape [4294967296] is too large for any device}}
func.func @huge(%x: tensor<4294967296xf32>) {
  return
}

// -----

func.func @call() {
  // expected-error @+1 {{is not supported; a function may hold tt ops, and arith and math ops on tensors}}
  func.call @call() : () -> ()
  return
}

// -----

func.func @index(%x: tensor<4xf32>) -> tensor<f32> {
  %i = arith.constant dense<-5> : tensor<i32>
  // expected-error @+1 {{index -5 is out of range for a dimension of extent 4}}
  %0 = tt.gather %x[%i] axis 0 : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @double(%x: tensor<4xf64>) -> tensor<4xf64> {
  // expected-error @+1 {{the device has no arithmetic on 64-bit floats}}
  %0 = arith.addf %x, %x : tensor<4xf64>
  return %0 : tensor<4xf64>
}

// -----

// expected-error @+1 {{element type 'i4' is not supported}}
func.func @nibble(%x: tensor<4xi4>) {
  return
}

// -----

func.func @scalar_op(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{the vector unit has no 'math.cbrt' that gives 'f32'}}
  %0 = math.cbrt %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}
