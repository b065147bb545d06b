package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize/english"

	"hbindex/internal/auth"
	"hbindex/internal/engine"
	"hbindex/internal/job"
	"hbindex/internal/pipeline"
	"hbindex/internal/siteconf"
	"hbindex/internal/source"
	"hbindex/internal/task"
)

func (a *app) findEngine(j *job.Job) (*engine.Engine, error) {
	return engine.Find(engine.Options{Kind: engine.Kind(j.On), Binary: j.Binary, StreamingJar: j.StreamingJar, Args: j.EngineArgs, Notify: a.console.say})
}

// runOnEngine plans the job, has an engine run each of its rounds, and finishes it.
func (a *app) runOnEngine(ctx context.Context, s *session, state *pipeline.State) (result outcome, err error) {
	if err := s.CheckSpreadable(); err != nil {
		return result, err
	}
	e, err := a.findEngine(s.Job)
	if err != nil {
		return result, err
	}
	if s.Dir == "" {
		if s.Dir, err = s.defaultDir(ctx); err != nil {
			return result, err
		}
		defer func() {
			if err == nil {
				err = s.rounds.Folder.Remove(ctx)
			}
			s.Dir = ""
		}()
	}
	folder, err := s.openFolder(ctx)
	if err != nil {
		return result, err
	}
	progress := &source.Progress{}
	return a.conduct(ctx, s, state, folder, task.Rounds{
		Packing: task.Packing{Packs: true},
		Dispatch: func(ctx context.Context, round task.Round, left []task.Part) error {
			launch, err := s.launch(context.WithoutCancel(ctx), round, left) // what it opens serves later rounds too
			if err != nil {
				return err
			}
			a.sayf("%s on %s: %s, sharing %s", round.Name, s.On, english.Plural(len(left), "task", ""), folder)
			if s.follower == "" {
				defer a.console.showProgress(progress)()
			}
			return e.Run(ctx, launch)
		},
		Watch: func(status task.Status) {
			progress.Rows.Store(status.Rows)
			progress.Bytes.Store(status.Bytes)
			progress.TotalBytes.Store(status.TotalBytes)
			progress.Tasks.Store(int64(status.Parts))
			progress.TasksDone.Store(int64(status.Done))
			for _, failure := range status.Retried {
				a.sayf("trying again: %v", failure)
			}
		},
	})
}

// defaultDir is the same for each run of the job, so that the next finds what is left.
func (s *session) defaultDir(ctx context.Context) (string, error) {
	target, err := s.target(ctx)
	if err == nil && s.audit != nil { // verifications of several kinds may run at once
		var definition string
		definition, err = s.definition()
		target += definition
	}
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(target)))
	if cluster := s.conf.Get("fs.defaultFS"); !isLocal(cluster) {
		user, err := s.hadoopUser()
		return fmt.Sprintf("%s/user/%s/.hbindex/%s", strings.TrimSuffix(cluster, "/"), user, name), err
	}
	folder, err := s.stateFolder()
	return filepath.Join(folder, name+".tasks"), err
}

func (s *session) launch(ctx context.Context, round task.Round, parts []task.Part) (l engine.Launch, err error) {
	l = engine.Launch{Title: fmt.Sprintf("hbindex %s %s", round.Name, s.Sink), Parts: parts, Folder: s.rounds.Folder, Scratch: s.rounds.Token, User: siteconf.UserName()}
	if l.Site, l.Secrets, err = s.lend(ctx); err != nil {
		return l, err
	}
	l.Confidential = len(l.Secrets) > 1 || l.Secrets[auth.LoanVariable] != auth.EmptyLoan
	if s.Keytab != "" && s.conf.Is("hadoop.security.authentication", "kerberos") {
		if l.Login, err = s.identity.Login(); err != nil {
			return l, err
		}
	}
	l.Address, err = anywhere(s.Dir)
	return l, err
}

// hadoopUser returns what HDFS most likely calls the user.
func (s *session) hadoopUser() (string, error) {
	if !s.conf.Is("hadoop.security.authentication", "kerberos") {
		return siteconf.UserName(), nil
	}
	login, err := s.identity.Login()
	if err != nil {
		return "", err
	}
	return login.Principal.Primary, nil
}
