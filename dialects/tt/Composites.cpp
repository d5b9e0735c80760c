#include "tilewright/tt/Primitives.h"

void tilewright::tt::TTDialect::registerComposites() {}
