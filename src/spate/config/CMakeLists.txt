find_package(tomlplusplus REQUIRED)

spate_library(config
  SOURCES option_text.cpp options.cpp settings.cpp settings_toml.cpp
  PUBLIC Spate::downpour Spate::input Spate::train
  PRIVATE tomlplusplus::tomlplusplus)
