FROM python:3.15.1-slim-trixie AS build
RUN pip install --no-cache-dir uv==0.14.1
WORKDIR /source
COPY . .
# As constraints, so that only what the server needs is installed, at the pinned versions.
RUN uv venv /opt/carelens \
 && uv pip install --python /opt/carelens --compile-bytecode --no-cache -c requirements.txt .

FROM python:3.15.1-slim-trixie
RUN apt-get update \
 && apt-get install -y --no-install-recommends libgomp1 \
 && rm -r /var/lib/apt/lists \
 && useradd --uid 10001 --no-create-home carelens \
 && install --directory --owner carelens /var/cache/numba /var/lib/carelens/erased
COPY --from=build /opt/carelens /opt/carelens
# The root file system is read-only, and nothing in /tmp needs to last.
ENV PATH=/opt/carelens/bin:$PATH HOME=/tmp CARELENS_HOME=/tmp/carelens NUMBA_CACHE_DIR=/var/cache/numba
VOLUME /var/cache/numba
USER 10001
CMD ["carelens", "--help"]
