// Package auth holds what a process signs in with: a Kerberos login, delegation tokens, and files of keys.
package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/colinmarc/hdfs/v2"

	"hbindex/internal/auth/kerberos"
	"hbindex/internal/fault"
	"hbindex/internal/storage"
)

// Token is a delegation token of HDFS or HBase.
type Token = hdfs.Token

// Delegator is a service with delegation tokens.
type Delegator interface {
	// Delegate returns a token with which others act as this user, or nil where none is needed.
	Delegate(ctx context.Context) (*Token, error)
}

// Identity is safe for concurrent use. It signs in to Kerberos when that is first needed.
type Identity struct {
	keytab, principal string

	mu    sync.Mutex
	login *kerberos.Login
	// lent is what a task has in the place of a login, and used what this process would lend.
	lent *loan
	used loan
}

// loan holds no keytab and no ticket that gives others, so all in it runs out.
type loan struct {
	Tokens  []*Token                    `json:",omitempty"`
	Tickets map[string]*kerberos.Ticket `json:",omitempty"`
	Files   map[string][]byte           `json:",omitempty"`
}

// LoanVariable holds the result of [Identity.Lend] in a task.
const LoanVariable = "HBINDEX_LOAN"

// EmptyLoan is that of an identity with nothing to lend.
const EmptyLoan = "{}"

// New returns the identity of a keytab, or without one that of the environment.
func New(keytab, principal string) (*Identity, error) {
	i := &Identity{keytab: keytab, principal: principal, used: loan{Tickets: map[string]*kerberos.Ticket{}, Files: map[string][]byte{}}}
	if lent := os.Getenv(LoanVariable); lent != "" {
		if json.Unmarshal([]byte(lent), &i.lent) != nil {
			return nil, errors.New("the task's credentials are damaged")
		}
	} else if path := os.Getenv("HADOOP_TOKEN_FILE_LOCATION"); path != "" && keytab == "" {
		// A scheduler that sets it for a cluster without Kerberos must not stop the job.
		if credentials, err := hdfs.LoadCredentialsFile(path); err == nil {
			i.used.Tokens = slices.Collect(maps.Values(credentials.Tokens))
		}
	}
	return i, nil
}

// Login returns the Kerberos login.
func (i *Identity) Login() (_ *kerberos.Login, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.lent != nil {
		return nil, fault.Usage("a task has no Kerberos login, but only what its submitter has lent it")
	} else if i.login == nil {
		i.login, err = kerberos.SignIn(i.keytab, i.principal)
	}
	return i.login, err
}

// Ticket returns one for the service at an address.
func (i *Identity) Ticket(ctx context.Context, service kerberos.Principal, address string) (*kerberos.Ticket, error) {
	login, err := i.Login()
	if err != nil {
		return nil, err
	}
	return login.Ticket(service.At(ctx, address))
}

// LendableTicket is [Identity.Ticket] for a service that has no delegation tokens. Tasks get those that were asked for.
func (i *Identity) LendableTicket(ctx context.Context, service kerberos.Principal, address string) (*kerberos.Ticket, error) {
	service = service.At(ctx, address)
	if i.lent != nil {
		if t := i.lent.Tickets[service.String()]; t != nil {
			return t, nil
		}
		return nil, fmt.Errorf("the task has no ticket for %s; name that host in the job's addresses", service)
	}
	t, err := i.Ticket(ctx, service, address)
	if err == nil {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.used.Tickets[service.String()] = t
	}
	return t, err
}

// Token returns a token of a kind for one of the services, or for any if none is named. It is nil if there is none.
func (i *Identity) Token(kind string, services ...string) *Token {
	tokens := i.used.Tokens
	if i.lent != nil {
		tokens = i.lent.Tokens
	}
	for _, t := range tokens {
		if t.Kind == kind && (len(services) == 0 || slices.Contains(services, t.Service)) {
			return t
		}
	}
	return nil
}

// ReadFile reads a file of keys, certificates or passwords. Tasks get those that were read.
func (i *Identity) ReadFile(path string) ([]byte, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	} else if i.lent != nil && i.lent.Files[absolute] != nil {
		return i.lent.Files[absolute], nil
	}
	content, err := storage.ReadFile(context.Background(), storage.Local{}, path, kerberos.MaxFileBytes)
	if err != nil {
		return nil, fault.Usage("%w", err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.used.Files[absolute] = content
	return content, nil
}

// Lend returns the value of [LoanVariable] for tasks, with the given tokens.
func (i *Identity) Lend(tokens []*Token) (string, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	lent := loan{Tokens: tokens, Tickets: map[string]*kerberos.Ticket{}, Files: i.used.Files}
	for name, old := range i.used.Tickets {
		var err error
		if lent.Tickets[name], err = i.login.Ticket(old.Service); err != nil {
			return "", err
		}
	}
	encoded, err := json.Marshal(lent)
	return string(encoded), err
}
