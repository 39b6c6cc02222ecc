# shellcheck shell=bash
# Python with the MCP and OpenAI clients, pytest-lsp, LangChain and the linters, from PyPI.

: "${here:?}" "${cache:?}"

# Named after the list, so that a changed list is installed anew.
python_folder=python-$(cksum <"$here/requirements.txt" | cut -d ' ' -f 1)

install_python() {
    install_once "$python_folder" make_venv "$python_folder" --requirement "$here/requirements.txt"
}

start_python() {
    export TOOLWRIGHT_TEST_PYTHON=$cache/$python_folder/bin/python
}
