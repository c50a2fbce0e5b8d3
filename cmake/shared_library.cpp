// CMake wants a source for every library. All of this one's code comes from the static ones.
