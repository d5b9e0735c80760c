#include "test/calibration/Rows.h"
namespace tilewright::simulator::calibration {
std::vector<Row> tileRows() { return {}; }
} // namespace tilewright::simulator::calibration
