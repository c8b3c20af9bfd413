#include "arguments.h"
#define location_shown sleet_location_shown
#define shown_location sleet_shown_location
