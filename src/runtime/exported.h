// Marks a function that is looked up by name from outside its library.
#pragma once

#ifdef _WIN32
#define OMNUM_EXPORTED extern "C" [[gnu::dllexport]]
#else
#define OMNUM_EXPORTED extern "C" [[gnu::visibility("default")]]
#endif
