# The `tensorschool` command for macOS and Windows. docs/isolation.md says how to use it.
FROM debian:12
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/tensorschool/bin:$PATH PIP_NO_CACHE_DIR=1 LANG=C.UTF-8

RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends ca-certificates libseccomp2 python3-venv

COPY pyproject.toml README.md constraints.txt /src/
COPY autograder/tensorschool /src/autograder/tensorschool
COPY notebooks /src/notebooks

# The last command prepares the jail if one is needed. In the same layer, it takes no space.
RUN python3 -m venv /opt/tensorschool \
    && pip install --quiet --constraint /src/constraints.txt --no-deps --index-url "$TORCH_INDEX" torch \
    && pip install --quiet --constraint /src/constraints.txt /src \
    && python -c "from tensorschool.sandbox import isolation; isolation.scratch_parent()"

WORKDIR /course
ENTRYPOINT ["tensorschool"]
