package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/testground/sdk-go/runtime"
)

func TestEveryCaseHasValidCompositions(t *testing.T) {
	t.Chdir("..")
	for dir, small := range map[string]bool{"compositions": false, "compositions/small": true} {
		all, err := options{small: small}.compositions()
		if err != nil {
			t.Fatal(err)
		}
		files, _ := filepath.Glob(dir + "/*.toml")
		if len(all) != len(files) {
			t.Errorf("the manifest has %d cases, and %s has %d files", len(all), dir, len(files))
		}
	}
}

func TestOverrides(t *testing.T) {
	t.Chdir("..")
	all, err := options{names: []string{"converge"}, counts: map[string]string{"devices": "9"}, params: map[string]string{"pace": "5ms"}}.compositions()
	if err != nil {
		t.Fatal(err)
	}
	devices := all[0].Groups[2]
	if params := devices.Run.TestParams; all[0].Global.TotalInstances != 14 || devices.CalculatedInstanceCount() != 9 || params["pace"] != "5ms" || params["seed"] != "1" {
		t.Errorf("got %d instances, and the group %+v", all[0].Global.TotalInstances, devices)
	}

	load := []string{"load"}
	for complaint, o := range map[string]options{
		"no case":         {names: []string{"lode"}},
		"no parameter":    {names: load, params: map[string]string{"riters": "1"}},
		"one of its":      {names: load, counts: map[string]string{"devices": "1"}},
		"allowable range": {names: load, counts: map[string]string{"clients": "1000"}},
	} {
		if _, err := o.compositions(); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%+v gave %v, want %q", o, err, complaint)
		}
	}
}

func TestOnlyARecordedSuccessPasses(t *testing.T) {
	t.Setenv(runtime.EnvInfluxDBURL, "")
	fail := func(env *runtime.RunEnv) { env.RecordFailure(errors.New("the trees differ")) }
	for _, c := range []struct {
		record func(*runtime.RunEnv)
		exit   error
		want   string
	}{
		{(*runtime.RunEnv).RecordSuccess, nil, ""},
		{(*runtime.RunEnv).RecordSuccess, os.ErrProcessDone, "see its stderr"},
		{(*runtime.RunEnv).RecordStart, nil, "without recording"},
		{fail, nil, "the trees differ"},
		{func(env *runtime.RunEnv) { fail(env); env.RecordSuccess() }, nil, "the trees differ"},
		{func(env *runtime.RunEnv) { env.RecordCrash("oops") }, nil, "crashed"},
	} {
		env := runtime.NewRunEnv(runtime.RunParams{TestOutputsPath: t.TempDir()})
		c.record(env)
		if err := env.Close(); err != nil {
			t.Fatal(err)
		}
		got := verdictOf(env.TestOutputsPath, c.exit, false)
		if (got == nil) != (c.want == "") || got != nil && !strings.Contains(got.Error(), c.want) {
			t.Errorf("the verdict is %v, want %q", got, c.want)
		}
	}
}
