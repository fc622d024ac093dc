package main

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"
)

// canNameEveryType follows all that the packages export, through fields, methods and signatures.
// Each of this module's types that it meets must be exported, from a package that is not internal.
func canNameEveryType(t *testing.T, dir string, packages ...string) {
	exports := map[string]string{}
	for line := range strings.Lines(run(t, dir, "go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)...)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = export
	}
	load := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })

	seen := map[types.Type]bool{}
	var visit func(from string, typ types.Type)
	visit = func(from string, typ types.Type) {
		if seen[typ] {
			return
		}
		seen[typ] = true
		switch typ := types.Unalias(typ).(type) {
		case *types.Named:
			name := typ.Obj()
			if name.Pkg() == nil || !strings.HasPrefix(name.Pkg().Path(), module) {
				return
			}
			if !name.Exported() || strings.Contains(name.Pkg().Path(), "/internal/") {
				t.Errorf("%s has the type %v, which another module cannot name", from, typ)
			}
			for method := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
				if method.Obj().Exported() {
					visit(name.Name()+"."+method.Obj().Name(), method.Type())
				}
			}
			visit(name.Name(), typ.Underlying())
		case *types.Struct:
			for field := range typ.Fields() {
				if field.Exported() {
					visit(from+"."+field.Name(), field.Type())
				}
			}
		case *types.Signature:
			visit(from, typ.Params())
			visit(from, typ.Results())
		case *types.Tuple:
			for v := range typ.Variables() {
				visit(from, v.Type())
			}
		case *types.Map:
			visit(from, typ.Key())
			visit(from, typ.Elem())
		case interface{ Elem() types.Type }:
			visit(from, typ.Elem())
		}
	}
	for _, path := range packages {
		pkg, err := load.Import(path)
		check(t, err)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				visit(pkg.Name()+"."+name, pkg.Scope().Lookup(name).Type())
			}
		}
	}
}
