# The settings that scripts/test and scripts/test-versions run the tests with. They source this file.
# shellcheck shell=bash

export AWS_EC2_METADATA_DISABLED=true
# Cluster tests wait much of the time, so even two cores keep three of them busy.
export RUST_TEST_THREADS=${RUST_TEST_THREADS:-3}
# Go programs then collect garbage less often, and the lab's servers start with a fifth less CPU.
export GOGC=400
# The lab's servers wake each other all the time. Under SCHED_BATCH one that wakes does not interrupt the one
# that is running, which saves a tenth of the CPU. All that this shell starts inherits the policy.
chrt --batch --pid 0 $$ || true
