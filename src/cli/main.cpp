#include "cli/entry_points.hpp"

int main(int argc, char** argv) { return infermeter_main(argc, argv); }
