# Writes each of the HEADERS under ROOT as an initialiser: {"the name that it is included by", "its text"},

set(entries "")
foreach(header IN LISTS HEADERS)
  file(READ "${ROOT}/${header}" content)
  string(REGEX REPLACE "^include/" "" name "${header}")
  string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${entries}")
