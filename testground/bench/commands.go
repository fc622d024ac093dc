package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/copse-p2p/copse/internal/rig"
)

// commandsGroup times what a user does, by command and by the page's calls, in each scene.
// No peer takes part. The scenes come in pairs, one ten times the other, to show what grows.
func commandsGroup(ctx context.Context, b *bench) error {
	binary, err := rig.Build(ctx, b.scratch)
	if err != nil {
		return err
	}
	for _, s := range scenes {
		if !b.wants(metric{row: "commands/" + s.name}) {
			continue
		}
		err := workload{fill: s.fill, measure: func(ctx context.Context, p *pair) error {
			v := &visit{bench: b, scene: s, pair: p, ana: p.devices[sharer].(copseDevice), ben: p.devices[receiver].(copseDevice)}
			defer v.dismiss()
			return v.run(ctx)
		}}.run(ctx, copseContender(binary), b.scratch)
		if err != nil {
			return fmt.Errorf("commands/%s: %w", s.name, err)
		}
	}
	return nil
}

// A visit is one user's round of a scene. Ana has shared the folder, and Ben has joined it.
type visit struct {
	*bench
	scene    scene
	pair     *pair
	ana, ben copseDevice
	others   []*rig.Process
	err      error // the first failure, after which nothing more is done
}

func (v *visit) run(ctx context.Context) error {
	v.record(v.metric("share and join", "ms"), copse, millis(v.pair.transfer))
	if v.scene.prepare != nil {
		v.err = v.scene.prepare(ctx, v)
	}
	for _, part := range []func(context.Context){v.ask, v.browse, v.edit, v.rearrange, v.restart, v.part} {
		part(ctx)
	}
	return v.err
}

// ask times the commands that leave the folder as it is.
func (v *visit) ask(ctx context.Context) {
	v.repeat("status", v.ben.does(ctx, "status"))
	for _, command := range []string{"sync", "members", "conflicts", "log"} {
		v.repeat(command, v.ben.does(ctx, command, v.ben.folder))
	}
	v.repeat("log FILE", v.ben.does(ctx, "log", v.ben.path(noteName)))
	v.repeat("log --deleted", v.ben.does(ctx, "log", v.ben.folder, "--deleted"))
	v.repeat("invite", v.ana.does(ctx, "invite", v.ana.folder))
	v.repeat("network check", v.ana.does(ctx, "network", "check"))
	v.repeat("network audit", v.ana.does(ctx, "network", "audit"))
}

// browse times the calls that fill the page, as a browser makes them.
func (v *visit) browse(ctx context.Context) {
	var link struct{ URL string }
	var door struct{ Key string }
	v.do(func() error { return v.ben.JSON(ctx, &link, "web", "--no-open") })
	origin, pass, _ := strings.Cut(link.URL, "/#pass=")
	v.do(func() error { return post(ctx, origin+"/v1/enter", pass, "{}", &door) })
	call := func(name, format, path string) func() error {
		quoted, _ := json.Marshal(path)
		body := fmt.Sprintf(format, quoted)
		return func() error { return post(ctx, origin+"/v1/"+name, door.Key, body, new(struct{})) }
	}
	files := call("tree", `{"dir": %s, "count": 100, "open": ["`+bulkName+`"]}`, v.ben.folder)
	v.once("page: files, at first", files)
	v.repeat("page: files", files)
	v.repeat("page: conflicts", call("flagged", `{"dir": %s}`, v.ben.folder))
	v.repeat("page: committee", call("survey", `{"dir": %s}`, v.ben.folder))
	if log := v.log(ctx, noteName); v.err == nil {
		v.repeat("page: a past version", call("diff", `{"path": %s, "version": "`+log[len(log)/2].Version+`"}`, v.ben.path(noteName)))
	}
}

// edit times saves of the note, a conflict in it, and the return of its first version.
func (v *visit) edit(ctx context.Context) {
	saves := 0
	save := func() error {
		saves++
		return v.save(ctx, fmt.Sprintf("Saved %d times.\n", saves))
	}
	v.repeat("save", save)

	v.once("pause", v.ben.does(ctx, "pause", v.ben.folder))
	for d, mark := range map[*copseDevice]string{&v.ana: ", ", &v.ben: "; "} {
		v.do(func() error {
			return d.change(noteName, func(text []byte) []byte { return bytes.Replace(text, []byte(" "), []byte(mark), 1) })
		})
	}
	v.do(v.ana.does(ctx, "sync", v.ana.folder))
	v.once("resume, into a conflict", v.ben.does(ctx, "resume", v.ben.folder), v.ben.does(ctx, "sync", v.ben.folder))
	v.do(v.ana.does(ctx, "sync", v.ana.folder))
	v.repeat("save, in a conflict", save)
	v.once("resolve", v.ben.does(ctx, "resolve", v.ben.path(noteName), "--choice", "1"))
	if log := v.log(ctx, noteName); v.err == nil {
		v.once("restore FILE", v.ben.does(ctx, "restore", v.ben.path(noteName), "--version", log[len(log)-1].Version))
	}
	v.do(v.ben.does(ctx, "sync", v.ben.folder), v.ana.does(ctx, "sync", v.ana.folder))
}

// rearrange times changes to the bulk of the folder, each until the other device has synced.
// It ends with the tree that the scene began with.
func (v *visit) rearrange(ctx context.Context) {
	const moved = bulkName + "-moved"
	synced := func() error {
		if err := v.ana.settle(ctx); err != nil {
			return err
		}
		return v.ben.settle(ctx)
	}
	v.once("rename it all", func() error { return os.Rename(v.ana.path(bulkName), v.ana.path(moved)) }, synced)
	v.do(func() error { return os.Rename(v.ana.path(moved), v.ana.path(bulkName)) }, synced)

	// Ana's disk has nothing of what she deletes, so it comes back from Ben's.
	v.do(func() error { return os.Rename(v.ana.path(bulkName), filepath.Join(v.ana.Home, "..", bulkName)) })
	v.once("delete it all", synced)
	if log := v.log(ctx, bulkName); v.err == nil {
		v.once("restore it all", v.ana.does(ctx, "restore", v.ana.path(bulkName), "--version", log[0].Version), synced)
	}
	v.do(func() error { return v.pair.check(ctx) })
}

func (v *visit) restart(ctx context.Context) {
	v.do(func() error { return v.memoryRow(v.metric("peak memory", "MiB"), v.pair, receiver) })
	v.once("stop", v.pair.daemons[receiver].Stop)
	v.repeat("status, with no daemon", v.ben.does(ctx, "status"))
	v.once("start and sync", func() (err error) {
		v.pair.daemons[receiver], err = v.ben.start(ctx)
		return err
	}, v.ben.does(ctx, "sync", v.ben.folder))
}

func (v *visit) part(ctx context.Context) {
	var status struct{ Device struct{ ID string } }
	v.do(func() error { return v.ben.JSON(ctx, &status, "status") })
	v.once("role", v.ana.does(ctx, "role", status.Device.ID, "reader", v.ana.folder))
	v.once("revoke", v.ana.does(ctx, "revoke", status.Device.ID, v.ana.folder))
	v.once("leave", v.ben.does(ctx, "leave", v.ben.folder, "--force"))
}

func (v *visit) dismiss() {
	for _, daemon := range v.others {
		daemon.Kill()
	}
}

// save adds a line to Ana's note, and waits until Ben's has it.
func (v *visit) save(ctx context.Context, line string) error {
	if err := v.ana.change(noteName, func(text []byte) []byte { return append(text, line...) }); err != nil {
		return err
	}
	return rig.Until(ctx, 200*time.Microsecond, func() error {
		if text, _ := os.ReadFile(v.ben.path(noteName)); !strings.HasSuffix(string(text), line) {
			return errors.New("the save has not arrived")
		}
		return nil
	})
}

// log lists a path's versions, newest first. There is at least one, unless the visit has failed.
func (v *visit) log(ctx context.Context, name string) (log []struct{ Version string }) {
	v.do(func() error { return v.ben.JSON(ctx, &log, "log", v.ben.path(name)) })
	if v.err == nil && len(log) == 0 {
		v.err = fmt.Errorf("%s has no history", name)
	}
	return log
}

func (v *visit) metric(name, unit string) metric {
	return metric{row: "commands/" + v.scene.name + "/" + name, unit: unit}
}

func (v *visit) do(steps ...func() error) {
	for _, step := range steps {
		if v.err == nil {
			v.err = step()
		}
	}
}

// once times the steps together.
func (v *visit) once(name string, steps ...func() error) {
	if v.err != nil {
		return
	}
	start := time.Now()
	if v.do(steps...); v.err != nil {
		v.err = fmt.Errorf("%s: %w", name, v.err)
		return
	}
	v.record(v.metric(name, "ms"), copse, millis(time.Since(start)))
}

func (v *visit) repeat(name string, step func() error) {
	for range v.runs {
		v.once(name, step)
	}
}

func (d copseDevice) path(name string) string { return filepath.Join(d.folder, name) }

func (d copseDevice) does(ctx context.Context, args ...string) func() error {
	return func() error {
		_, err := d.Run(ctx, args...)
		return err
	}
}

func (d copseDevice) change(name string, edit func([]byte) []byte) error {
	text, err := os.ReadFile(d.path(name))
	if err != nil {
		return err
	}
	return os.WriteFile(d.path(name), edit(text), 0o644)
}

func post[Result any](ctx context.Context, url, bearer, body string, result *Result) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(result)
}
