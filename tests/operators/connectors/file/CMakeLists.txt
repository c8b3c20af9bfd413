pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
sleet_suite(file_dialects LIBRARIES test_reading PkgConfig::JANSSON)
sleet_suite(file_model SOURCES ../../formats/csv_model.c LIBRARIES test_reading)
sleet_other_suites(LIBRARIES test_reading)
