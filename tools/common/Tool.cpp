#include "tools/common/Tool.h"

std::string tilewright::versionOf(std::string_view tool) {
  return std::string(tool) + " (Tilewright) " TILEWRIGHT_VERSION "\n";
}
