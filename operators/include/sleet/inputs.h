#include <sleet/declare.h>
