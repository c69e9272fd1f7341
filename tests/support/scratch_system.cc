#include "support/scratch_system.h"

#include "support/environment.h"
#include "support/files.h"

namespace support {

Result run_on_scratch_system(const Args &command, const RunOptions &options) {
    require_root();
    TempDir layers;
    Args enter{require_tool("unshare"), "--mount", "--propagation=private",
               source_path("tests/support/scratch-system.sh"), layers.path()};
    if (run(enter + Args{"true"}).status != 0) {
        missing("mount namespaces and the overlay file system");
    }
    return run(enter + command, options);
}

} // namespace support
