# Joins the page's files into one, and writes it to OUTPUT as two C strings: what comes before the
# profile, and what comes after it.

# Appends a module to `script`, after those that it imports. They all end up in one scope, so
# their top-level names must differ.
function(append_module name)
  get_property(seen GLOBAL PROPERTY "seen_${name}")
  if(seen)
    return()
  endif()
  set_property(GLOBAL PROPERTY "seen_${name}" TRUE)
  file(READ "${CMAKE_CURRENT_LIST_DIR}/${name}" source)
  string(REGEX MATCHALL "} from \"\\./[a-z]+\\.js" imports "${source}")
  foreach(import IN LISTS imports)
    string(REGEX REPLACE ".*/" "" imported "${import}")
    append_module("${imported}")
  endforeach()
  string(REGEX REPLACE "\nimport {[^}]*} from [^\n]*" "" source "${source}")
  set(script "${script}${source}\n" PARENT_SCOPE)
endfunction()

function(append_string name text)
  string(HEX "${text}" hex)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${hex}")
  file(APPEND "${OUTPUT}" "const char ${name}[] = {${characters}0};\n")
endfunction()

append_module(main.js)
file(READ "${CMAKE_CURRENT_LIST_DIR}/page.css" style)
file(READ "${CMAKE_CURRENT_LIST_DIR}/page.html" page)
string(REPLACE "<link rel=\"stylesheet\" href=\"page.css\">"
       "<style>\n${style}</style>" page "${page}")
string(REPLACE " src=\"main.js\">" ">\n${script}" page "${page}")

string(FIND "${page}" "<!-- profile -->" split)
string(SUBSTRING "${page}" 0 ${split} head)
string(SUBSTRING "${page}" ${split} -1 tail)
file(WRITE "${OUTPUT}" "// Generated from tools/output/page.\n")
append_string(pm_page_head "${head}")
append_string(pm_page_tail "${tail}")
