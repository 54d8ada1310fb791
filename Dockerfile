FROM python:3.12.8-slim-bookworm

COPY pyproject.toml constraints.txt README.md /src/
COPY waylog /src/waylog
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[milvus]" \
    && useradd --create-home waylog \
    && install --directory --owner waylog /data /models

USER waylog
ENV WAYLOG_HOME=/data HF_HOME=/models
ENTRYPOINT ["waylog"]
CMD ["run", "--json"]
