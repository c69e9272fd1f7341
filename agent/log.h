// Messages on the JVM's standard error. Any thread may call these.
#pragma once

// Writes "perfmap: ", the message and a newline in one piece.
void pm_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Reports that `path` cannot be written, for the reason in errno. One cause, such as a full disk,
// hits every file again and again, so only the first report since pm_log_reset is shown.
void pm_log_write_failure(const char *path);
void pm_log_reset(void);
