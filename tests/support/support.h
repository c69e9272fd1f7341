// All that the tests share. A helper that cannot do its job throws, which fails the calling test.
#pragma once

#include <algorithm>
#include <filesystem>
#include <glib.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <map>
#include <random>
#include <set>

#include "support/environment.h"
#include "support/files.h"
#include "support/folded.h"
#include "support/java.h"
#include "support/process.h"
#include "support/recording.h"

using namespace support;
using testing::HasSubstr;
using testing::Not;
