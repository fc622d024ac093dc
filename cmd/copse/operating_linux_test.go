package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/copse-p2p/copse/internal/rig"
)

func operating(t *testing.T) (manual string) {
	if os.Getenv("COPSE_OPERATE") == "" {
		t.Skip("needs root, chronyd, promtool and systemd-analyze: run .ci/run tools operate")
	}
	page, err := os.ReadFile(operatingFiles + ".md")
	check(t, err)
	return string(page)
}

func TestOperatingFilesPassTheirTools(t *testing.T) {
	manual, dir := operating(t), t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(operatingFiles)))
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		return string(text)
	}
	const unit = "copse-replica@.service"
	for name, text := range map[string]string{
		"prometheus.yml": regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual)[1],
		unit:             strings.ReplaceAll(read(unit), "/usr/local/bin/copse", binary),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	for _, command := range []string{
		"promtool check config prometheus.yml", "promtool check rules alerts.yml", "promtool test rules alerts_test.yml",
		"systemd-analyze verify --recursive-errors=no ./" + unit, "systemd-analyze security --offline=true --threshold=15 ./" + unit,
	} {
		cmd := exec.Command("sh", "-c", command)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
	}
	for _, alert := range regexp.MustCompile(`alert: \w+\n`).FindAllString(read("alerts.yml"), -1) {
		if !strings.Contains(read("alerts_test.yml"), strings.Replace(alert, "alert", "alertname", 1)) {
			t.Errorf("no test fires the %s", alert)
		}
	}
	if !regexp.MustCompile(fmt.Sprintf(`(?m)^RestartPreventExitStatus=.*\b%d\b`, exitQuarantined)).MatchString(read(unit)) {
		t.Error("the unit restarts a quarantined signer")
	}
}

// A site is the hosts that the manual speaks of. Each has its own network, processes and system
// directories, so commands run on it unchanged. They share a working directory, in place of mail.
type site struct {
	t     *testing.T
	dir   string
	env   []string
	hosts map[string]*rig.Process // the parent of each one's first process
}

func newSite(t *testing.T, names ...string) *site {
	scripts, err1 := filepath.Abs("testdata/host")
	docs, err2 := filepath.Abs("../../docs")
	chronyd, err3 := exec.LookPath("chronyd")
	s := &site{t: t, dir: t.TempDir(), hosts: map[string]*rig.Process{}}
	for _, err := range []error{
		err1, err2, err3, os.Symlink(docs, filepath.Join(s.dir, "docs")), os.Symlink(binary, filepath.Join(s.dir, "copse")),
		os.MkdirAll(filepath.Join(s.dir, "safe", "safe"), 0o700),
	} {
		check(t, err)
	}
	s.env = []string{"HOSTS=" + s.dir, "HOME=/var/lib/home", "PATH=" + scripts + ":/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}

	internet, addresses := new(rig.Internet), ""
	t.Cleanup(internet.Close)
	networks := map[string]*rig.Host{}
	for _, name := range names {
		h, err := internet.Host()
		check(t, err)
		networks[name], addresses = h, addresses+fmt.Sprintf("%s %s.example.org %[2]s\n", h.IP, name)
	}
	check(t, os.WriteFile(filepath.Join(s.dir, "hosts"), []byte(addresses), 0o644))
	for i, name := range names {
		boot := networks[name].Command(t.Context(), "unshare", "--mount", "--uts", "--pid", "--kill-child", filepath.Join(scripts, "boot"), name)
		boot.Env = s.env
		p, err := rig.Start(boot)
		check(t, err)
		_, err = p.AwaitLine(patient(t), "ready")
		check(t, err)
		s.hosts[name] = p
		check(t, os.WriteFile(filepath.Join(s.dir, name+".pid"), fmt.Append(nil, p.PID()), 0o644))

		// With -x it never sets this machine's clock. The first host is the others' source.
		source := fmt.Sprintf("'server %s iburst minpoll -2 maxpoll -2'", networks[names[0]].IP)
		if i == 0 {
			source = "'local stratum 1' allow"
		}
		s.must(name, chronyd+" -x -4 -u root -f /dev/null 'bindcmdaddress /' 'pidfile /run/chronyd.pid' "+source)
	}
	t.Cleanup(func() {
		logs, _ := filepath.Glob(filepath.Join(s.dir, "*", "var", "log", "copse*"))
		for _, name := range logs {
			if text, _ := os.ReadFile(name); t.Failed() {
				t.Logf("%s:\n%s", name, text)
			}
		}
		for _, p := range s.hosts {
			p.Kill()
		}
	})
	return s
}

func (s *site) run(host, script string) (string, error) {
	ns := fmt.Sprintf("/proc/%d/ns/", s.hosts[host].PID())
	cmd := exec.CommandContext(patient(s.t), "nsenter", "--mount="+ns+"mnt", "--net="+ns+"net", "--uts="+ns+"uts", "--pid="+ns+"pid_for_children",
		"bash", "-eo", "pipefail", "-c", "cd \"$HOSTS\"\n"+script)
	cmd.Env, cmd.WaitDelay = s.env, patience
	return rig.Output(cmd)
}

func (s *site) must(host, script string) string {
	s.t.Helper()
	out, err := s.run(host, script)
	if err != nil {
		s.t.Fatalf("on %s: %v\n%s", host, err, out)
	}
	return out
}

func (s *site) await(host, script string) {
	s.t.Helper()
	eventually(s.t, func() error { _, err := s.run(host, script); return err })
}

// TestOperatingManual takes its commands from docs/operating.md.
func TestOperatingManual(t *testing.T) {
	manual := operating(t)
	s := newSite(t, "ana", "ben", "one", "two", "three", "four", "five")
	for _, device := range []string{"ana", "ben"} {
		s.must(device, "install copse /usr/local/bin; mkdir ~/notes; copse run </dev/null >/var/log/copse 2>&1 &")
		s.await(device, "grep ready /var/log/copse")
	}
	const after = "one two three five" // the move
	where := map[string]string{
		"any host that will run a replica": "one two three four five", "each replica's host": "one two three four",
		"the founder's device": "ana", "each other device": "ana", "a member's device": "ben", "a network admin's device": "ben",
		"the old host": "four", "the new host": "five", "the host whose replica has stopped": "three",
		"each host of the new committee": after, "each host of the old committee": after,
	}
	// What befalls the committee before a section, and what the section's commands must then print.
	plot := map[string]struct{ hosts, event, shows string }{
		"Watch": {shows: "(?s)ok\n.*voting.*chrony: within"},
		"When a replica stops": {"three", `systemctl disable copse-replica@first; truncate -s 100 /var/lib/copse/first/replica/signer/journal
			systemctl enable copse-replica@first; flock /run/copse-replica@first true`, `(?s)Replica 0*[1-9a-f].*halted: the signer is quarantined.*"code": 5`},
		"Replace the committee": {shows: "(?s)Nothing has been changed.*at epoch 1"},
		"Recover":               {hosts: "one two", event: "systemctl disable copse-replica@second; rm -r /var/lib/copse/second"},
	}

	block := regexp.MustCompile("(?s)```sh\n(?:# on ([^,\n]*))?(.*?\n)(.*?)```")
	for i, section := range strings.Split(manual, "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		scene, printed := plot[title], ""
		delete(plot, title)
		for host := range strings.FieldsSeq(scene.hosts) {
			s.must(host, scene.event)
		}
		for _, commands := range block.FindAllStringSubmatch(section, -1) {
			if where[commands[1]] == "" {
				t.Fatalf("where does this run?\n%s", commands[0])
			}
			for host := range strings.FieldsSeq(where[commands[1]]) {
				printed += s.must(host, commands[3])
			}
		}
		if t.Logf("%s:\n%s", title, printed); !regexp.MustCompile(scene.shows).MatchString(printed) {
			t.Fatalf("%s does not show %s", title, scene.shows)
		}
		s.must("ana", fmt.Sprintf("echo %d >~/notes/%[1]d; copse sync ~/notes", i))
		s.must("ben", fmt.Sprintf("copse sync ~/notes; grep %d ~/notes/%[1]d", i))
	}
	if len(plot) > 0 {
		t.Errorf("the manual has lost sections: %v", plot)
	}
}
