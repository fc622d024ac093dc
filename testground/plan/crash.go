package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"

	sdk "github.com/testground/sdk-go/runtime"
)

const formerLifeVariable = "COPSE_PLAN_FORMER_LIFE"

// A life is all that an instance remembers across a crash, beside its files.
type life struct {
	Seq int
	Dir string
}

// crash ends every goroutine where it stands, and leaves the sockets and files
// to the kernel, as kill -9 does. It does so by executing the plan again in the
// same process, since the instance still owes its runner a verdict.
func (x *instance) crash() {
	memory, err := json.Marshal(life{x.seq, x.dir})
	x.check(err)
	program, err := os.Executable()
	x.check(err)
	outputs := filepath.Join(x.TestOutputsPath, "restarted") // The SDK would empty the files that it has.
	x.check(os.Mkdir(outputs, 0o777))
	x.check(os.Setenv(sdk.EnvTestOutputsPath, outputs))
	x.check(os.Setenv(formerLifeVariable, string(memory)))
	x.mark("crash")
	x.check(syscall.Exec(program, os.Args, os.Environ()))
}

func (x *instance) formerLife() (before life, crashed bool) {
	memory, crashed := os.LookupEnv(formerLifeVariable)
	if crashed {
		x.check(json.Unmarshal([]byte(memory), &before))
	}
	return before, crashed
}
