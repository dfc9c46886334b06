package toolconfig

import "context"

// cRoles are the variables of C's compilers, linkers and build tools, which those of other languages use too.
var cRoles = map[string]role{
	"CC": roleFlags, "CXX": roleFlags, "CPP": roleFlags, "FC": roleFlags, "AR": roleFlags, "AS": roleFlags, "LD": roleFlags,
	"RANLIB": roleFlags, "STRIP": roleFlags, "PKG_CONFIG": roleFlags,
	"CFLAGS": roleFlags, "CXXFLAGS": roleFlags, "CPPFLAGS": roleFlags, "FFLAGS": roleFlags, "LDFLAGS": roleFlags,
	"LDLIBS": roleFlags, "LIBS": roleFlags, "CROSS_COMPILE": rolePlain,
	"CPATH": roleSearchPath, "C_INCLUDE_PATH": roleSearchPath, "CPLUS_INCLUDE_PATH": roleSearchPath,
	"LIBRARY_PATH": roleSearchPath, "LD_LIBRARY_PATH": roleSearchPath,
	"PKG_CONFIG_PATH": roleSearchPath, "PKG_CONFIG_LIBDIR": roleSearchPath, "PKG_CONFIG_SYSROOT_DIR": roleInput,
	"CMAKE_PREFIX_PATH": roleSearchPath, "CMAKE_TOOLCHAIN_FILE": roleInput,
}

func carryC(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) {
		r, known := cRoles[name]
		return r, known || hasAnyPrefix(name, []string{"CMAKE_", "PKG_CONFIG_"})
	})
	return nil
}
