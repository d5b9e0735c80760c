#pragma once

// How a right operand is prepared for a product of one fidelity phase, as weights and on the device alike.

namespace tilewright::tt {

/// That phase drops the left operand's last bit, which is 0.28% of it on average. Making up for that in the right
/// operand, which must be rounded to five bits anyway, costs nothing, and leaves a value that has no more bits as it
/// is.
inline constexpr float kOnePhaseGain = 1.0028F;

} // namespace tilewright::tt
