#!/bin/sh
# Takes the place of a C compiler and an archiver in a type check: it leaves the libraries asked for, empty.
for argument; do
    case $argument in
    -out:*) touch "${argument#-out:}" ;;
    *.a) touch "$argument" ;;
    esac
done
