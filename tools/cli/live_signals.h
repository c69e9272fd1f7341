#pragma once

#include "host/signals.h"
