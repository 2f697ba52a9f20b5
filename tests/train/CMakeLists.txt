spate_test(train SOURCES stepper_test.cpp trainer_test.cpp
  LINK Spate::train test_devices
  SANITIZED -*.AHundredThousandSteps*)
