# An environment's image: the base, the locked dependencies and taskmill's guest code. No tree.
ARG BASE
FROM $BASE
LABEL taskmill=image
USER root
COPY opt /opt
ARG PYTHON
ARG LIBRARY
# Official images ship without bytecode, and a sandbox cannot write any.
RUN python$PYTHON -m venv --without-pip /opt/runtime \
 && python$PYTHON -I /opt/taskmill/installed.py $LIBRARY \
 && { python$PYTHON -m compileall -qq /opt/taskmill \
      "$(python$PYTHON -c 'import os; print(os.path.dirname(os.__file__))')" || true; } \
 && chmod -R a+rX /opt/runtime /opt/taskmill \
 && /opt/runtime/bin/python -c "import pytest"
