# As embed_file, for a file that the build makes.
file(READ ${FROM} bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(WRITE ${TO} "${bytes}\n")
