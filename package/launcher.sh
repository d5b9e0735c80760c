#!/bin/sh
# Installed under each tool's name. A link would do, but a wheel can hold none.
self=$(command -p readlink -f -- "$0")
exec "${self%/*}/../libexec/tilewright-tools" "${self##*/}" "$@"
