"""What pyproject.toml can't declare: the packages under stages/, and every .pyx as a compiled module."""

from pathlib import Path

import lxml
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

ROOTS = {"shardrun": "shardrun", "shardrun.stages": "stages"}
# Fused multiply-add, and a `char` that is signed on only some processors, would make their results differ.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-funsigned-char"]

packages = []
kernels = []
for package, folder in ROOTS.items():
    packages += [package, *(f"{package}.{inner}" for inner in find_packages(folder))]
    for source in sorted(Path(folder).rglob("*.pyx")):
        name = ".".join([package, *source.relative_to(folder).with_suffix("").parts])
        kernels.append(Extension(name, [str(source)], lxml.get_include(), extra_compile_args=FLAGS))

setup(
    package_dir=ROOTS,
    packages=packages,
    include_package_data=False,
    ext_modules=cythonize(kernels, build_dir="build/cython", language_level=3),
    options={"build_ext": {"parallel": True}},
)
