# Turns `source`, a page of the manual, into the man page `page`. Run with `cmake -P`.

file(READ "${source}" text)
# The title gives way to the sections with which every man page starts.
string(FIND "${text}" "\n" title_end)
string(SUBSTRING "${text}" ${title_end} -1 text)
string(REGEX REPLACE "\n#(#+ )" "\n\\1" text "${text}")
# A link to another page would lead nowhere, so only its text stays.
string(REGEX REPLACE "\\[([^]\n]+)\\]\\([a-z./-]*(#[a-z-]+)?\\)" "\\1" text "${text}")
# A table of two columns reads better on a terminal as a list of terms.
set(cell "([^|\n]*[^| \n]) *")
string(REGEX REPLACE "\n\\|${cell}\\|${cell}\\|\n\\|-+\\|-+\\|\n" "\n" text "${text}")
string(REPLACE "\n" "\n\n" text "${text}") # Gives each row a newline of its own at both ends.
string(REGEX REPLACE "\n\\| ${cell}\\| ${cell}\\|\n" "\n\\1\n\n: \\2\n\n\n" text "${text}")
string(REPLACE "\n\n" "\n" text "${text}")
file(WRITE "${page}.md" "# NAME\n\n${name} - ${summary}\n\n# DESCRIPTION\n${text}\n# SEE ALSO\n\n"
     "perfmap(1), perfmap-usage(7), libperfmap(7), perf-record(1), "
     "and the whole manual in share/doc/perfmap.\n")

execute_process(
  COMMAND "${lowdown}" -s -Tman --out-no-smarty --parse-no-super -m "title=${name}"
          -m "section=${section}" -m "source=perfmap ${version}" -m "volume=perfmap manual"
          -o "${page}" "${page}.md"
  RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "lowdown failed on ${source}")
endif()
