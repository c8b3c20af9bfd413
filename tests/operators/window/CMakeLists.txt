sleet_suite(window NEEDS downsample)
sleet_suite(window_model)
sleet_suite(window_session)
sleet_suite(window_state)
sleet_suite(window_live)
target_compile_definitions(window_live_test
                           PRIVATE FIXTURE="${PROJECT_SOURCE_DIR}/tests/fixtures/window-2/state")
