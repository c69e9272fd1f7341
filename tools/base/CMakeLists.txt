pm_add_library(base PkgConfig::GLIB Threads::Threads m)
