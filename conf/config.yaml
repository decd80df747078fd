# What every task shares. Each key's type, range and default is written once, in its settings class;
# `distneuro TASK --help` lists them. A value set here replaces the default for every task, for example:
#
#   seed: 1
#   workers: 4
#   stop: {seconds: 60}
#   tracking: {experiment: thesis}
#
# TASK/config.yaml does the same for one task, and TASK/method/NAME.yaml for one method.
stop: {}
tracking: {}
