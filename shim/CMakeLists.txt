# Each sub-folder that is a library of its own lists its sources itself.
add_subdirectory(settings)
add_subdirectory(x86_64/code)
add_subdirectory(x86_64/patch)
add_subdirectory(x86_64/analysis)
