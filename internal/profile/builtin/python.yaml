description: Python, with pyenv, uv, conda and virtual environments
toolchains: ["${PYENV_ROOT:-~/.pyenv}", "${UV_PYTHON_INSTALL_DIR:-~/.local/share/uv/python}", "${CONDA_PREFIX}", "${VIRTUAL_ENV}"]
env: [PYENV_ROOT, PYENV_VERSION, CONDA_PREFIX, CONDA_DEFAULT_ENV, VIRTUAL_ENV]
