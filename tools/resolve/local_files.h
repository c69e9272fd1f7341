#pragma once

#include "host/local_files.h"
