package toolconfig

import "context"

// cRoles are the variables of C's compilers, linkers and build tools, which those of other languages use too.
var cRoles = map[string]role{
	"CC": roleFlags, "CXX": roleFlags, "CPP": roleFlags, "FC": roleFlags, "AS": roleFlags, "LD": roleFlags,
	"AR": roleFlags, "RANLIB": roleFlags, "STRIP": roleFlags, "PKG_CONFIG": roleFlags, "CROSS_COMPILE": rolePlain,
	"CFLAGS": roleFlags, "CXXFLAGS": roleFlags, "CPPFLAGS": roleFlags, "FFLAGS": roleFlags,
	"LDFLAGS": roleFlags, "LDLIBS": roleFlags, "LIBS": roleFlags,
	"PKG_CONFIG_LIBDIR": roleSearchPath, "PKG_CONFIG_SYSROOT_DIR": roleInput, "CMAKE_TOOLCHAIN_FILE": roleInput,
}

func carryC(_ context.Context, u *User, s *Settings) error {
	s.adaptVariables(u, func(name string) (role, bool) {
		r, known := cRoles[name]
		return r, known || hasAnyPrefix(name, []string{"CMAKE_", "PKG_CONFIG_"})
	})
	return nil
}
