// Two chips exchange a row, and each writes what it gets into its state.
!row = tensor<1x32xf32, #tt.tiles<f32>>
!table = tensor<64x32xf32, #tt.tiles<f32>>
!index = tensor<1x1xi32, #tt.tiles<i32>>
!given = !sched.buffer<!row in dram>
!got = !sched.buffer<!row in l1>
!state = !sched.buffer<!table in dram>
!at = !sched.buffer<!index in dram>
!journal = !sched.buffer<tensor<2x32x32xf32, #tt.tiles<f32>> in dram>
module attributes {tt.target = #tt.target<name = "n300", architecture = "wormhole", workerRows = 8, meshColumns = 2>} {
  func.func @main(%row: !row, %index: !index, %cache: !table) -> !table {
    %result = sched.program allocated synchronized {
      %x = sched.buffer input at 0 of %row : !row as !given
      %at = sched.buffer input at 1 of %index : !index as !at
      %y = sched.buffer state at 2 of %cache : !table as !state
      %got = sched.buffer temporary at 1400000 !got
      %journal = sched.buffer temporary at 0 !journal
      %exchanged = sched.exchange permute %x to %got targets [1, 0] along both : !given to !got
      sched.wait for grid to end %exchanged
      %updated = sched.region {
        %operands = sched.channel operands at 300000 pages 2 of 8256
        sched.update %y[%at], %got axis 0 journal %journal : !state, !got, !at, !journal
      }
      sched.return %y : !state
    } -> !table
    return %result : !table
  }
}
